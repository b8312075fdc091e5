// A picture, pixel for pixel.
uniform sampler2D picture;
uniform vec2 corner;
uniform vec2 size;

void main() {
    gl_FragColor = vec4(texture2D(picture, (gl_FragCoord.xy - corner) * vec2(1.0, -1.0) / size).rgb, 1.0);
}
