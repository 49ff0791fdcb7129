"""The built-in finder's training data: real flowers, cut out and composed into ground."""
