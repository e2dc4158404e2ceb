"""User sign-in through the Azure Bot token service, for requests and for parked turns."""
