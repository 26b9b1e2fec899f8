"""Checks of what a twin cannot mirror. They compare the states before and after each step."""
