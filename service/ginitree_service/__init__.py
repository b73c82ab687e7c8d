"""The REST service that trains, explains and serves ginitree's models."""
