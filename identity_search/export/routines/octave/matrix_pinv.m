function y = matrix_pinv(a)
    y = each_page(@pinv, size(a, 2), size(a, 1), a);
end
