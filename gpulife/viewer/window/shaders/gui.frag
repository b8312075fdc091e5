uniform sampler2D picture;
varying vec2 texel;
varying vec4 tint;

void main() { gl_FragColor = tint * texture2D(picture, texel); }
