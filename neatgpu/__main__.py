from neatgpu.cli import main

main()
