function y = cube_root(x)
    y = nthroot(x, 3);
end
