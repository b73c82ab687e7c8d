from ginitree_service.cli import app

app(prog_name="ginitree")
