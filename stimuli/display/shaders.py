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
_FRAGMENT = """
#version 120
uniform sampler2D picture, inverse_curve, dither;
uniform vec2 size_px, distance_px, luminance_range, cycles_a_degree;
uniform vec4 place, shape;
uniform float amplitude, phase, background;
varying vec4 dot_shape;
void main() { %s }
"""
SAMPLERS = ("picture", "inverse_curve", "dither")  # in the order of their texture units

# Each but the last two gives cd/m² over the background in red, and its coverage in alpha.
_BODIES = {
    # place: x, y, size, edge. shape: 1 or 0 for Gaussian, and for circle.
    # GLSL's own asin is too rough, so Newton's method refines it.
    "wave": """
        vec2 tangents = (gl_FragCoord.xy - size_px / 2.0) / distance_px;
        vec2 sines = tangents / sqrt(1.0 + dot(tangents, tangents));
        vec2 angles = asin(sines);
        angles -= (sin(angles) - sines) / cos(angles);
        vec2 offset = degrees(angles) - place.xy;
        float radius = length(offset);
        float inside = place.z / 2.0 - mix(max(abs(offset.x), abs(offset.y)), radius, shape.y);
        if (inside < 0.0) discard;
        float rim = 0.5 - 0.5 * cos(3.14159265 * min(inside / max(place.w, 1e-9), 1.0));
        float aperture = mix(rim, exp(-18.0 * radius * radius / (place.z * place.z)), shape.x);
        float wave = cos(6.2831853 * fract(dot(offset, cycles_a_degree) - phase));
        gl_FragColor = vec4(amplitude * aperture * wave, 0.0, 0.0, 0.0);
    """,
    # dot_shape: centre, radii.
    "dot coverage": """
        float inside = 1.0 - length((gl_FragCoord.xy - dot_shape.xy) / dot_shape.zw);
        float coverage = inside * (dot_shape.z + dot_shape.w) / 2.0 + 0.5;
        gl_FragColor = vec4(0.0, 0.0, 0.0, clamp(coverage, 0.0, 1.0));
    """,
    "fill": "gl_FragColor = vec4(amplitude, 0.0, 0.0, 0.0);",
    # place: corner, size.
    "bitmap": """
        float coverage = texture2D(picture, (gl_FragCoord.xy - place.xy) / place.zw).r;
        gl_FragColor = vec4(amplitude * coverage, 0.0, 0.0, coverage);
    """,
    "drawing": """
        vec3 colour = 2.0 * texture2D(picture, gl_FragCoord.xy / size_px).rgb - 1.0;
        gl_FragColor = vec4(amplitude * dot(colour, vec3(0.2126, 0.7152, 0.0722)), 0.0, 0.0, 0.0);
    """,
    "correction": """
        float luminance = background + texture2D(picture, gl_FragCoord.xy / size_px).r;
        float share = (luminance - luminance_range.x) / (luminance_range.y - luminance_range.x);
        float index = floor(clamp(share, 0.0, 1.0) * 65535.0 + 0.5);
        float row = floor(index / 256.0);
        vec2 level = texture2D(inverse_curve, (vec2(index - 256.0 * row, row) + 0.5) / 256.0).rg;
        float threshold = texture2D(dither, gl_FragCoord.xy / 16.0).r;
        gl_FragColor = vec4(vec3(level.r + step(threshold + 0.5 / 255.0, level.g) / 255.0), 1.0);
    """,
    # picture: what the correction gives for one tile of the background.
    "blank": "gl_FragColor = texture2D(picture, gl_FragCoord.xy / 16.0);",
}
FRAGMENTS = {name: _FRAGMENT % body for name, body in _BODIES.items()}
