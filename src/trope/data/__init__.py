"""Reading and writing tables, documents, images and labels."""
