# yaml-language-server: $schema=../monitor.schema.json
#
# A CRT at the resolution, distance and rate of Cooke et al.'s algorithm session. The paper gives
# only the diagonal, so the size is an estimate. It has no luminance readings.

screen: 0
width_cm: 34.5
height_cm: 25.9
distance_cm: 43.5
resolution_px: [1024, 768]
refresh_rate_hz: 72
