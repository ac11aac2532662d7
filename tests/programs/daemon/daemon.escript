%% The module is compiled and loaded only after the folder is made.
main(_) ->
    ok = file:make_dir("daemonize"),
    Forms = [parse(Text) || Text <- [
        "-module(late).",
        "-export([later/2]).",
        "later(0, T) -> T; later(N, T) -> later(N - 1, (T * 31 + N) band 65535)."]],
    {ok, late, Code} = compile:forms(Forms),
    code:load_binary(late, "late", Code),
    Result = integer_to_list(late:later(50000000, 0)),
    ok = file:write_file("result", Result),
    io:format("~s~n", [Result]),
    halt(3).

parse(Text) ->
    {ok, Tokens, _} = erl_scan:string(Text),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.
