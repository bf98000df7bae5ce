"""`seqsed label`: a page for labelling by ear, and the server behind it."""
