"""The Triton form of each operator. Imported when a CUDA tensor arrives."""
