"""What the Overview shows: a card for each incident, and a row for each trigger."""
