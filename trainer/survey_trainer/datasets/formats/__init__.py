"""This package parses Pascal VOC, CVAT, COCO and YOLO label files.

The parsers report what a file says and mend nothing. Each takes a list of `problems`,
to which it adds the objects that it cannot read, and raises if the whole file is bad.
"""
