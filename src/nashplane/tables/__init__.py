"""Reading the files that people have: tables of named columns, numbers and text."""
