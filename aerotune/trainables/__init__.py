"""The method contract, and the methods built on it. Only networks and learners import torch."""
