"""The SO-101 follower arm, on its Feetech serial bus."""
