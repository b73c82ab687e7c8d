"""The compiled loops. Python steers them and owns every buffer; they allocate nothing."""
