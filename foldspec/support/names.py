"""The names that a piece of source binds and uses."""

import ast


def names_bound_by(node: ast.AST) -> set[str]:
    """In the scope in which it stands."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    return set().union(*map(names_bound_by, ast.iter_child_nodes(node)))


def names_used_by(node: ast.AST) -> set[str]:
    """Those that it reads and, if it is a function, does not bind itself."""
    nodes = list(ast.walk(node))
    used = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load)}
    if not isinstance(node, ast.FunctionDef):
        return used
    own = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}.union(*map(names_bound_by, node.body))
    return used - own | names_used_by(node.args)
