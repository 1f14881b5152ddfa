"""Circuit simulation of a branch circuit, its loads and an arc, seen through a sensor."""
