from labeljury.cli import main

main(prog_name="labeljury")
