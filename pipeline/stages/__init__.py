"""One thin module for each stage of `dvc.yaml`: read files, call the library, write files."""
