function __varve_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l found ($words[1] __complete $words[2..] "$current")
    string join \n -- $found
    set -q found[1]; or __fish_complete_path "$current"
end
complete -c varve -f -a '(__varve_complete)'
