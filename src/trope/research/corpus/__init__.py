"""Building a corpus and measuring it: filters, statistics, agreement, shortcuts and splits."""
