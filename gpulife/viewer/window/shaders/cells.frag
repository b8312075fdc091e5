// Magnifies shades and colours them, as render/painting.py does on the host.
//
// The shades may have been rendered for an earlier camera. They are then moved and scaled into place, so that
// panning and zooming do not wait for the engine. Every value that is floored lies half way between integers.
// gloo finds only one uniform in a declaration.
uniform sampler2D shades;
uniform sampler2D palette;
uniform vec2 texture_size;
uniform vec2 frame_size;  // the part of the texture in use
uniform vec2 corner;      // of the first block in view, in the window
uniform float side;       // of a block, in pixels
uniform float gap_from;
uniform float gap_entry;
uniform float ratio;      // texels for each block
uniform vec2 offset;      // of the first block, in texels
uniform vec2 period;      // of a torus, in texels

void main() {
    vec2 pixel = (gl_FragCoord.xy - corner) * vec2(1.0, -1.0);
    vec2 block = floor(pixel / side);
    vec2 texel = floor(mod((block + 0.5) * ratio + offset, period));
    float entry = 255.0 * texture2D(shades, (texel + 0.5) / texture_size).r;
    if (any(greaterThanEqual(texel, frame_size))) entry = 0.0;
    if (any(greaterThan(pixel - block * side, vec2(gap_from)))) entry = gap_entry;
    gl_FragColor = vec4(texture2D(palette, vec2((entry + 0.5) / 256.0, 0.5)).rgb, 1.0);
}
