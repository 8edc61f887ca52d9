function y = matrix_inv(a)
    y = each_page(@inv, size(a, 2), size(a, 1), a);
end
