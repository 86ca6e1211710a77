"""Paper B, sections 3 to 5: whether captions name what people look at, and in which order."""
