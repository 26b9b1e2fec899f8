"""What any program needs: errors, files, schemas, text, versions, paths and limits."""
