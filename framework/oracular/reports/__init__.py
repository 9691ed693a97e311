"""What the report of each kind of result says and shows. `oracular.pages` draws it."""
