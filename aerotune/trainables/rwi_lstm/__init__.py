"""RWI-LSTM (Berghout, Bentrcia, Lim and Benbouzid, Machines 11(12):1089, 2023) and its baselines."""
