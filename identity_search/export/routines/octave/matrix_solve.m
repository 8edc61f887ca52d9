function y = matrix_solve(a, b)
    y = each_page(@mldivide, size(a, 2), size(b, 2), a, b);
end
