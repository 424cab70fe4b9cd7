"""The strategies other than the network, one to a file, and the parts that they share."""
