"""One cause, one change: drops or joins the changes that only follow from another."""
