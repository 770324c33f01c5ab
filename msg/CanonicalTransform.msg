# What was done to one frame. The header has the input's frame, and the canonical image's stamp.
std_msgs/Header header

# Row-major 3x3 map from the input's pixels (x, y, 1) to the canonical image's; pixel centres are
# integers. A canonical pixel is valid where the inverse map lands inside the input.
float64[9] canonical_from_input
uint32 input_width
uint32 input_height

float64 rotation_deg  # counter-clockwise turn applied, 0 to 360
float64[3] gains      # RGB multipliers applied
float64 gamma         # exponent applied

# The gate's verdict: what decided the turn.
uint8 PENDING=0   # nothing yet
uint8 SYSTEM_1=1  # the small model was sure
uint8 SYSTEM_2=2  # the energy search
uint8 UNSURE=3    # neither was sure, so the turn is as it was
uint8 GRAVITY=4   # the IMU, TF or mount_deg
uint8 OFF=5       # pass-through, or no rotation among the transforms
uint8 verdict

# The turns that System 2 scored, and their energies; empty if it did not run.
float64[] candidates_deg
float64[] energies

# How long before this frame the decision was last made or confirmed.
builtin_interfaces/Duration age
