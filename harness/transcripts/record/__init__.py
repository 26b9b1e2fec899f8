"""Transcripts that can be committed and published. docs/recording.md is the manual."""
