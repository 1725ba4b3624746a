"""Each kind of file, read into recordings that still have the file's own joints and units."""
