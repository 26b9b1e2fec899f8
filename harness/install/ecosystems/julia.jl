# Fill the active project and write the launcher. Arguments: PACKAGE BIN FOLDER...
import Pkg, TOML

package, bin, folders... = ARGS
projects = [TOML.parsefile(joinpath(folder, "Project.toml")) for folder in folders]
at_hand(name) = isdir(joinpath(Sys.STDLIB, name)) || any(p -> p["name"] == name, projects)

if all(at_hand(name) for project in projects for name in keys(get(project, "deps", Dict())))
    # Pkg downloads the General registry unless it has one, even when nothing needs it.
    empty = mkpath(joinpath(first(DEPOT_PATH), "registries", "Empty"))
    write(joinpath(empty, "Registry.toml"), """
        name = "Empty"
        uuid = "6f1d0c52-3b0e-4c57-9d0a-5a1b7c2e9e10"
        [packages]
        """)
    Pkg.offline(true)
end

# The release's lock, if it has one: a line NAME==VERSION for each dependency.
pins = [split(line, "==") for line in split(ENV["CONFORM_PINS"], "\n") if occursin("==", line)]
filter!(pin -> !at_hand(pin[1]), pins)

try
    # Adding precompiles by itself, and the strict pass below is the one that counts.
    ENV["JULIA_PKG_PRECOMPILE_AUTO"] = "0"
    Pkg.develop([Pkg.PackageSpec(path=folder) for folder in folders])
    locked = [Pkg.PackageSpec(name=String(name), version=VersionNumber(v)) for (name, v) in pins]
    isempty(locked) || Pkg.add(locked)
    Pkg.precompile(strict=true)
catch failure
    # The user is shown the end of the log, which a stack trace would fill.
    println(stderr, "ERROR: ", sprint(showerror, failure))
    exit(1)
end
server = Base.require(Main, Symbol(package))
mkpath(bin)
Base.invokelatest(() -> server.install_cli(bin))
