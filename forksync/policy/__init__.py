"""Rules turn differences into findings; waivers, the baseline and the verdict. Pure."""
