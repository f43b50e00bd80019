"""The compositor's programs, in GLSL 1.20. `render` does the same in NumPy."""

VERTEX = """
#version 120
uniform vec2 size_px;
void main() { gl_Position = vec4(gl_Vertex.xy / size_px * 2.0 - 1.0, 0.0, 1.0); }
"""
# The vertex is a dot's centre and radii, and the texture coordinate says which of its corners.
DOT_VERTEX = """
#version 120
uniform vec2 size_px;
varying vec4 dot_shape;
void main() {
    vec2 corner = gl_Vertex.xy + gl_MultiTexCoord0.xy * (gl_Vertex.zw + 1.0);
    gl_Position = vec4(corner / size_px * 2.0, 0.0, 1.0);
    dot_shape = vec4(gl_Vertex.xy + size_px / 2.0, gl_Vertex.zw);
}
"""
# A modulation's numbers come with its corners, so that one call can draw many.
MODULATION_VERTEX = """
#version 120
uniform vec2 size_px;
varying vec4 envelope, pattern, strength;
void main() {
    gl_Position = vec4(gl_Vertex.xy / size_px * 2.0 - 1.0, 0.0, 1.0);
    envelope = gl_MultiTexCoord0;
    pattern = gl_MultiTexCoord1;
    strength = gl_MultiTexCoord2;
}
"""
VERTICES = {"dot coverage": DOT_VERTEX, "wave": MODULATION_VERTEX, "grains": MODULATION_VERTEX}
_FRAGMENT = """
#version 120
uniform sampler2D picture, red_inverse, green_inverse, blue_inverse, dither;
uniform vec2 size_px, distance_px, luminance_range;
uniform vec3 amplitude, background;
uniform vec4 place;
uniform float grey;
varying vec4 dot_shape, envelope, pattern, strength;
float corrected(float luminance, sampler2D inverse_curve, float threshold) {
    float share = (luminance - luminance_range.x) / (luminance_range.y - luminance_range.x);
    float index = floor(clamp(share, 0.0, 1.0) * 65535.0 + 0.5);
    float row = floor(index / 256.0);
    vec2 level = texture2D(inverse_curve, (vec2(index - 256.0 * row, row) + 0.5) / 256.0).rg;
    return level.r + step(threshold + 0.5 / 255.0, level.g) / 255.0;
}
void main() { %s }
"""
INVERSES = ("red_inverse", "green_inverse", "blue_inverse")
SAMPLERS = ("picture", *INVERSES, "dither")  # in the order of their texture units

# envelope: x, y, size, edge. pattern.xy: 1 or 0 for Gaussian, and for circle.
# GLSL's own asin is too rough, so Newton's method refines it.
_APERTURE = """
    vec2 tangents = (gl_FragCoord.xy - size_px / 2.0) / distance_px;
    vec2 sines = tangents / sqrt(1.0 + dot(tangents, tangents));
    vec2 angles = asin(sines);
    angles -= (sin(angles) - sines) / cos(angles);
    vec2 offset = degrees(angles) - envelope.xy;
    float radius = length(offset);
    float inside = envelope.z / 2.0 - mix(max(abs(offset.x), abs(offset.y)), radius, pattern.y);
    if (inside < 0.0) discard;
    float rim = 0.5 - 0.5 * cos(3.14159265 * min(inside / max(envelope.w, 1e-9), 1.0));
    float gaussian = exp(-18.0 * radius * radius / (envelope.z * envelope.z));
    float aperture = mix(rim, gaussian, pattern.x);
"""
_SUM = """
    vec3 light = background + texture2D(picture, gl_FragCoord.xy / size_px).rgb;
    float threshold = texture2D(dither, gl_FragCoord.xy / 16.0).r;
"""

# Each but the last three gives each gun's light over the background, and its coverage in alpha.
_BODIES = {
    # pattern.zw: cycles a degree. strength: amplitude, phase.
    "wave": _APERTURE
    + """
        float wave = cos(6.2831853 * fract(dot(offset, pattern.zw) - strength.w));
        gl_FragColor = vec4(strength.rgb * aperture * wave, 0.0);
    """,
    # pattern.zw: the array's size in grains. strength: amplitude, a grain's size.
    "grains": _APERTURE
    + """
        vec2 grain = floor(offset / strength.w + pattern.zw / 2.0);
        float value = texture2D(picture, (grain + 0.5) / pattern.zw).r;
        gl_FragColor = vec4(strength.rgb * aperture * value, 0.0);
    """,
    # dot_shape: centre, radii.
    "dot coverage": """
        float inside = 1.0 - length((gl_FragCoord.xy - dot_shape.xy) / dot_shape.zw);
        float coverage = inside * (dot_shape.z + dot_shape.w) / 2.0 + 0.5;
        gl_FragColor = vec4(0.0, 0.0, 0.0, clamp(coverage, 0.0, 1.0));
    """,
    "fill": "gl_FragColor = vec4(amplitude, 0.0);",
    # place: corner, size.
    "bitmap": """
        vec3 coverage = texture2D(picture, (gl_FragCoord.xy - place.xy) / place.zw).rgb;
        gl_FragColor = vec4(amplitude * coverage, coverage.r);
    """,
    "drawing": """
        vec3 colour = 2.0 * texture2D(picture, gl_FragCoord.xy / size_px).rgb - 1.0;
        if (grey > 0.5) colour = vec3(dot(colour, vec3(0.2126, 0.7152, 0.0722)));
        gl_FragColor = vec4(amplitude * colour, 0.0);
    """,
    "grey correction": _SUM
    + "gl_FragColor = vec4(vec3(corrected(light.r, red_inverse, threshold)), 1.0);",
    "colour correction": _SUM
    + """
        gl_FragColor = vec4(
            corrected(light.r, red_inverse, threshold),
            corrected(light.g, green_inverse, threshold),
            corrected(light.b, blue_inverse, threshold),
            1.0
        );
    """,
    # picture: what the correction gives for one tile of the background.
    "blank": "gl_FragColor = texture2D(picture, gl_FragCoord.xy / 16.0);",
}
FRAGMENTS = {name: _FRAGMENT % body for name, body in _BODIES.items()}
