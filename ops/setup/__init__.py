"""`setup`: finds what would help in this Hermes, makes the changes that a person takes, and undoes them."""
