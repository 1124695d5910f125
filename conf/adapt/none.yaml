# No speaker adaptation.
