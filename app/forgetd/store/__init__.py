"""The model store: immutable objects in a folder or a bucket, and the versions that are made of them."""
