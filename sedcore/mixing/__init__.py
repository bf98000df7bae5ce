"""Sound banks in, labelled mixtures out."""
