"""What a parser would lose of the text of a description, and how it is kept."""
