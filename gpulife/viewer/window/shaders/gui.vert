// Dear ImGui's triangles, in pixels from the window's top-left corner.
attribute vec2 position;
attribute vec2 place_in_texture;
attribute vec4 colour;
uniform vec2 size;
varying vec2 texel;
varying vec4 tint;

void main() {
    texel = place_in_texture;
    tint = colour;
    gl_Position = vec4((2.0 * position / size - 1.0) * vec2(1.0, -1.0), 0.0, 1.0);
}
