"""Plot how a soup's population grows or decays from several densities, in growth_and_decay.png."""

from matplotlib.figure import Figure

import gpulife

figure = Figure(figsize=(8, 5), layout="constrained")
axes = figure.subplots()
world = gpulife.World(width=1024, height=1024)

for density in (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8):
    world.randomize(density, seed=1)
    series = gpulife.observe(world, 2000)
    first_step = "grows" if series["births"][1] > series["deaths"][1] else "shrinks"
    print(f"{density:.0%}: it first {first_step}, and ends at {series['density'][-1]:.2%}")
    axes.plot(series["generation"], series["density"], label=f"{density:.0%}")

axes.set_xscale("symlog", linthresh=1)
axes.set(
    xlabel="Generation", ylabel="Density", yscale="log", xlim=(0, 2000), title="Life on a 1024x1024 torus"
)
axes.legend(title="Starting density", ncols=2)
figure.savefig("growth_and_decay.png")
