# box_estimate: where the built-in policy believes a box to be, each time that it looks.

Meta meta
string med        # The medicine, by its mask's id or colour. In T2, only the medicine whose usual colour it has.
uint32 mask_size  # The pixels that the estimate rests on.
bool accepted     # False if the box is partly hidden, or not as expected. The policy then does not pick it.
float32[] data    # Its centre x, y, z in metres in the base frame, then qx, qy, qz, qw.
