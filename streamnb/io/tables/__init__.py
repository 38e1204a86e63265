"""From rows to a batch: the header, the roles of the columns, and what their cells mean."""
