"""The taxi world in which the CvI model plays."""
