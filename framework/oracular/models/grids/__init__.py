"""The sample space on finitely many nodes, with the tables and rules that live on them."""
