"""What every other layer passes around: votes, kinds, fits and the registries."""
