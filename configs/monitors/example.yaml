# yaml-language-server: $schema=../monitor.schema.json
#
# A 24-inch desktop monitor. It has no luminance readings, so it serves only for pilots and
# simulated observers. Its greys and colours are nominal: a gamma of 2.2, and the primaries of sRGB.
# Make a file for your own screen with `psilab calibrate NAME`.

screen: 0
width_cm: 53.1
height_cm: 29.9
distance_cm: 57
resolution_px: [1920, 1080]
refresh_rate_hz: 60
