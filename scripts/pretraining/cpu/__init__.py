"""Continues training the scene network and decoder of `nano` on a CPU, without a teacher."""
