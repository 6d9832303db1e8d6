//! Shows that a driver or a test double answers as the real databases do.
