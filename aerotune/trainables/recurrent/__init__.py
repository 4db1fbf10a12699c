"""The recurrent networks that the LSTM methods and their baselines share."""
