"""Problems to train on, and the rewards for replies to them."""
